/** Finds a kernel's paths by probing it, and the shapes at which each is worth judging. Nothing
 * here depends on the clock, or on the plan. */
#ifndef KA_STEER_EXPLORER_H
#define KA_STEER_EXPLORER_H

#include "steer/solve.h"

typedef enum ka_role {
    KA_ROLE_PATH,   /**< about the cheapest that enters some code of the kernel */
    KA_ROLE_RAGGED, /**< on such a path, with every size off its tiles */
    KA_ROLE_ENTRY,  /**< matches an entry of a table, or is at the far end of a path */
    KA_ROLE_EDGE,   /**< at or next to the turning point of a comparison */
    KA_ROLE_TAIL    /**< on a path, and otherwise different in one way */
} ka_role;

typedef struct ka_steered_shape {
    const ka_probe *probe;
    ka_role role;
    int rank; /**< within its role; the lower, the more telling */
} ka_steered_shape;

/** The knobs that were turned to bring a comparison to its turning point, and a case that has them
 * so. */
typedef struct ka_landmark {
    const ka_probe *probe;
    unsigned knobs;
    bool loop, equal;
    int turn;
} ka_landmark;

typedef struct ka_path {
    ka_probe *probe;
    uint32_t *own; /**< the blocks that no earlier path has; none for the ordinary path */
    int own_count;
} ka_path;

/** Set `prober` and `random`, and zero the rest. */
typedef struct ka_explorer {
    ka_prober *prober;
    ka_random random;
    ka_knobs knobs;

    /* The result. The first path is the one that ordinary sizes take. */
    ka_path *paths;
    ka_steered_shape *shapes;
    int path_count, shape_count;
    int comparisons; /**< that were found to depend on the knobs */
    bool exhausted;  /**< the work ran out with more to try */

    ka_landmark *landmarks;
    ka_probe **seeds;
    uint32_t *blocks; /**< the user's, as they were first entered */
    int landmark_count, seed_count, block_count;
    int path_room, shape_room, landmark_room, seed_room, block_room;
    ka_probe *clamped; /**< waiting to become a path */
    int absorbed, crashes, clamp_count;
    ka_table cheapest, claimed; /**< by block: a probe's number, and whether a path has it */
    ka_table attempts, listed_shapes, marked;
} ka_explorer;

void ka_explore(ka_explorer *explorer);
void ka_explorer_free(ka_explorer *explorer);

/* Between its parts. */

/** Does nothing for NULL, or for a shape that is there already in as high a role. */
void ka_explorer_add_shape(ka_explorer *explorer, const ka_probe *probe, ka_role role, int rank);
/** Whether the kernel has code that no probe has entered, or may have. */
bool ka_explorer_has_unseen(ka_explorer *explorer);
/** Solves for both sides of each comparison that the seed makes, and that is still open. It
 * takes a part each time: a dispatch before any loop, what looks like one later, and the rest. */
enum { KA_EXPANSIONS = 3 };
void ka_explorer_expand(ka_explorer *explorer, ka_probe *seed);
void ka_explorer_add_seed(ka_explorer *explorer, ka_probe *probe);
/** If `second` is the second test of a loop whose step is clamped, makes `clamped` a case in which
 * that bites. */
void ka_explorer_find_clamp(ka_explorer *explorer, const ka_probe *seed, const ka_compared *second);
/** Tries other attributes and layouts on the path, which may lead to other paths. */
void ka_explorer_vary_settings(ka_explorer *explorer, int path);
/** Tries sizes around the path's, and the turning points of other comparisons. */
void ka_explorer_vary_sizes(ka_explorer *explorer, int path);
/** For code that no comparison points to, as behind a table of functions: tries usual sizes and
 * mixtures of turning points. False once there is no `round` left to try. */
bool ka_explorer_guess(ka_explorer *explorer, int round);

/** Gives the case the landmark's knobs. */
void ka_landmark_apply(const ka_knobs *knobs, const ka_landmark *landmark, ka_case *c);

#endif
