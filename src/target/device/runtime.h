/** What OpenCL and CUDA each supply to the logic that they share. nvcc compiles this header too,
 * so it includes none of kassay's. */
#ifndef KA_TARGET_DEVICE_RUNTIME_H
#define KA_TARGET_DEVICE_RUNTIME_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef enum ka_device_state {
    KA_DEVICE_WELL,
    KA_DEVICE_EXCEEDED, /**< the call needs more than the device has */
    KA_DEVICE_REFUSED,  /**< the call is wrong, but did no harm */
    KA_DEVICE_BROKEN,   /**< any other error: the process's context may be lost */
    KA_DEVICE_UNFIT     /**< it cannot run this build at all, which is no verdict on the kernel */
} ka_device_state;

/** An operation that fails sets `state`, which stays until the user of the device resets it. A
 * device address is only for arithmetic, never for reading on the host. */
typedef struct ka_device ka_device;
struct ka_device {
    /** NULL if it fails. */
    char *(*allocate)(ka_device *device, size_t bytes);
    void (*release)(ka_device *device, char *block);
    /** These three work from the start of a block, and may be unfinished until synchronise(). */
    void (*upload)(ka_device *device, char *block, const void *from, size_t bytes);
    void (*download)(ka_device *device, char *block, void *to, size_t bytes);
    void (*clear)(ka_device *device, char *block, size_t bytes);
    /** Waits for everything on the device, and collects the errors of launches. */
    void (*synchronise)(ka_device *device);
    /** Start an idle device's clock; synchronise, and read it in seconds (negative if unknown). */
    void (*start)(ka_device *device);
    double (*stop)(ka_device *device);
    /** The most that the kernel has held at once besides the blocks. NULL if it cannot allocate. */
    int64_t (*own_bytes)(ka_device *device);
    /** For blocks between inaccessible pages, and otherwise NULL. True if a kernel has touched
     * those around `block` since the last time of asking. */
    bool (*trespassed)(char *block, int64_t *offset_bytes, bool *wrote);
    void (*close)(ka_device *device);

    const char *timer;
    int64_t cache_bytes; /**< of the last level */
    int64_t align_bytes; /**< a kernel can only be handed offsets in a block that this divides */

    ka_device_state state;
    char message[512];
};

/** The first message of the gravest state is the one that stays. */
__attribute__((format(printf, 3, 4))) static inline void
ka_device_fail(ka_device *device, ka_device_state state, const char *format, ...)
{
    if (state <= device->state)
        return;
    device->state = state;
    va_list args;
    va_start(args, format);
    vsnprintf(device->message, sizeof device->message, format, args);
    va_end(args);
}

/** What a CUDA build exports besides the shim: ka_device *(int ordinal). Look at its state. */
#define KA_CUDA_OPEN "kassay_cuda_open"

#endif
