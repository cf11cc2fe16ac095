/** The compiler's and the linker's flags that name files and folders. */
#ifndef KA_TARGET_PATH_FLAGS_H
#define KA_TARGET_PATH_FLAGS_H

#include "base/file.h"

/** Sets `moved` to where the path leads. A path that is `doubtful` may be something else, such as
 * a header that is yet to be searched for, so it should stay as it is unless the file is there. */
typedef void ka_path_mover(const void *context, const char *path, bool doubtful,
                           char moved[PATH_MAX]);

/** Rewrites every path among the flags. */
void ka_flags_move_paths(ka_strings *flags, ka_path_mover *move, const void *context);
/** Adds the value of each such option, whether it is joined to it or follows it. */
void ka_flags_values(const ka_strings *flags, const char *option, ka_strings *values);

#endif
