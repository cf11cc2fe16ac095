/* Softened gravity between N bodies: an operator that kassay does not know, checked against a
 * plain version of itself.
 *
 *   kassay check nbody.c --signature 'pos[N,3] mass[N] -> force[N,3]' --range mass=0.1:10 \
 *     --call 'forces_paired(pos, mass, force, N)' --reference 'forces_plain(pos, mass, force, N)'
 */
#include <math.h>

static const float softening = 0.01F;

/* The pull of body j on body i. */
static void pull(const float *pos, const float *mass, long i, long j, float result[3])
{
    float squared = softening;
    for (int axis = 0; axis < 3; axis++) {
        result[axis] = pos[3 * j + axis] - pos[3 * i + axis];
        squared += result[axis] * result[axis];
    }
    float strength = mass[i] * mass[j] / (squared * sqrtf(squared));
    for (int axis = 0; axis < 3; axis++)
        result[axis] *= strength;
}

void forces_plain(const float *pos, const float *mass, float *force, long n)
{
    for (long i = 0; i < n; i++) {
        double total[3] = {0};
        for (long j = 0; j < n; j++) {
            float one[3];
            pull(pos, mass, i, j, one);
            for (int axis = 0; axis < 3; axis++)
                total[axis] += one[axis];
        }
        for (int axis = 0; axis < 3; axis++)
            force[3 * i + axis] = (float)total[axis];
    }
}

static void add_pairs(const float *pos, const float *mass, float *force, long n, long partners)
{
    for (long i = 0; i < 3 * n; i++)
        force[i] = 0;
    for (long i = 0; i < n; i++) {
        for (long j = i + 1; j < partners; j++) {
            float one[3];
            pull(pos, mass, i, j, one);
            for (int axis = 0; axis < 3; axis++) {
                force[3 * i + axis] += one[axis];
                force[3 * j + axis] -= one[axis];
            }
        }
    }
}

/* Half the work: each pair once, with equal and opposite forces. */
void forces_paired(const float *pos, const float *mass, float *force, long n)
{
    add_pairs(pos, mass, force, n, n);
}

/* Wrong: past one tile of 64 bodies, the last, partial tile is never a partner. */
void forces_tiled(const float *pos, const float *mass, float *force, long n)
{
    add_pairs(pos, mass, force, n, n < 64 ? n : n / 64 * 64);
}
