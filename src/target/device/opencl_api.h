/** The part of OpenCL 1.2 that kassay uses, declared here so that it builds without the headers.
 * The tests compare every function and constant with CL/cl.h. */
#ifndef KA_TARGET_DEVICE_OPENCL_API_H
#define KA_TARGET_DEVICE_OPENCL_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;

/* clang-format off */
#define KA_CL_INFO size_t size, void *value, size_t *size_out
#define KA_CL_EVENTS uint32_t wait_count, const cl_event *waits, cl_event *event
#define KA_CL_FUNCTIONS(ROW)                                                                       \
    ROW(int32_t, GetPlatformIDs, (uint32_t room, cl_platform_id *found, uint32_t *count))          \
    ROW(int32_t, GetPlatformInfo, (cl_platform_id, uint32_t what, KA_CL_INFO))                     \
    ROW(int32_t, GetDeviceIDs,                                                                     \
        (cl_platform_id, uint64_t type, uint32_t room, cl_device_id *found, uint32_t *count))      \
    ROW(int32_t, GetDeviceInfo, (cl_device_id, uint32_t what, KA_CL_INFO))                         \
    ROW(cl_context, CreateContext,                                                                 \
        (const intptr_t *properties, uint32_t count, const cl_device_id *,                         \
         void (*notify)(const char *, const void *, size_t, void *), void *, int32_t *status))     \
    ROW(cl_command_queue, CreateCommandQueue,                                                      \
        (cl_context, cl_device_id, uint64_t properties, int32_t *status))                          \
    ROW(cl_mem, CreateBuffer, (cl_context, uint64_t flags, size_t, void *host, int32_t *status))   \
    ROW(cl_mem, CreateSubBuffer,                                                                   \
        (cl_mem, uint64_t flags, uint32_t type, const void *region, int32_t *status))              \
    ROW(cl_program, CreateProgramWithSource,                                                       \
        (cl_context, uint32_t count, const char **, const size_t *lengths, int32_t *status))       \
    ROW(int32_t, BuildProgram,                                                                     \
        (cl_program, uint32_t count, const cl_device_id *, const char *options,                    \
         void (*notify)(cl_program, void *), void *))                                              \
    ROW(int32_t, GetProgramInfo, (cl_program, uint32_t what, KA_CL_INFO))                          \
    ROW(int32_t, GetProgramBuildInfo, (cl_program, cl_device_id, uint32_t what, KA_CL_INFO))       \
    ROW(cl_kernel, CreateKernel, (cl_program, const char *name, int32_t *status))                  \
    ROW(int32_t, GetKernelInfo, (cl_kernel, uint32_t what, KA_CL_INFO))                            \
    ROW(int32_t, GetKernelArgInfo, (cl_kernel, uint32_t index, uint32_t what, KA_CL_INFO))         \
    ROW(int32_t, GetKernelWorkGroupInfo, (cl_kernel, cl_device_id, uint32_t what, KA_CL_INFO))     \
    ROW(int32_t, SetKernelArg, (cl_kernel, uint32_t index, size_t size, const void *value))        \
    ROW(int32_t, EnqueueNDRangeKernel,                                                             \
        (cl_command_queue, cl_kernel, uint32_t axes, const size_t *offset, const size_t *global,   \
         const size_t *local, KA_CL_EVENTS))                                                       \
    ROW(int32_t, EnqueueWriteBuffer,                                                               \
        (cl_command_queue, cl_mem, uint32_t blocking, size_t offset, size_t size,                  \
         const void *from, KA_CL_EVENTS))                                                          \
    ROW(int32_t, EnqueueReadBuffer,                                                                \
        (cl_command_queue, cl_mem, uint32_t blocking, size_t offset, size_t size, void *to,        \
         KA_CL_EVENTS))                                                                            \
    ROW(int32_t, EnqueueFillBuffer,                                                                \
        (cl_command_queue, cl_mem, const void *pattern, size_t pattern_size, size_t offset,        \
         size_t size, KA_CL_EVENTS))                                                               \
    ROW(int32_t, Finish, (cl_command_queue))                                                       \
    ROW(int32_t, GetEventInfo, (cl_event, uint32_t what, KA_CL_INFO))                              \
    ROW(int32_t, GetEventProfilingInfo, (cl_event, uint32_t what, KA_CL_INFO))                     \
    ROW(int32_t, ReleaseEvent, (cl_event))                                                         \
    ROW(int32_t, ReleaseMemObject, (cl_mem))                                                       \
    ROW(int32_t, ReleaseKernel, (cl_kernel))                                                       \
    ROW(int32_t, ReleaseProgram, (cl_program))                                                     \
    ROW(int32_t, ReleaseCommandQueue, (cl_command_queue))                                          \
    ROW(int32_t, ReleaseContext, (cl_context))
/* clang-format on */

#define KA_CL_ERRORS(ROW)                                                                          \
    ROW(DEVICE_NOT_AVAILABLE, -2)                                                                  \
    ROW(COMPILER_NOT_AVAILABLE, -3)                                                                \
    ROW(MEM_OBJECT_ALLOCATION_FAILURE, -4)                                                         \
    ROW(OUT_OF_RESOURCES, -5)                                                                      \
    ROW(OUT_OF_HOST_MEMORY, -6)                                                                    \
    ROW(BUILD_PROGRAM_FAILURE, -11)                                                                \
    ROW(MISALIGNED_SUB_BUFFER_OFFSET, -13)                                                         \
    ROW(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, -14)                                            \
    ROW(KERNEL_ARG_INFO_NOT_AVAILABLE, -19)                                                        \
    ROW(INVALID_VALUE, -30)                                                                        \
    ROW(INVALID_COMMAND_QUEUE, -36)                                                                \
    ROW(INVALID_MEM_OBJECT, -38)                                                                   \
    ROW(INVALID_BUILD_OPTIONS, -43)                                                                \
    ROW(INVALID_KERNEL_NAME, -46)                                                                  \
    ROW(INVALID_ARG_VALUE, -50)                                                                    \
    ROW(INVALID_ARG_SIZE, -51)                                                                     \
    ROW(INVALID_KERNEL_ARGS, -52)                                                                  \
    ROW(INVALID_WORK_GROUP_SIZE, -54)                                                              \
    ROW(INVALID_WORK_ITEM_SIZE, -55)                                                               \
    ROW(INVALID_OPERATION, -59)                                                                    \
    ROW(INVALID_BUFFER_SIZE, -61)                                                                  \
    ROW(INVALID_GLOBAL_WORK_SIZE, -63)

enum {
#define KA_CL_ERROR(name, value) KA_CL_##name = (value),
    KA_CL_ERRORS(KA_CL_ERROR)
#undef KA_CL_ERROR
};

enum {
    KA_CL_PLATFORM_NAME = 0x0902,
    KA_CL_DEVICE_TYPE_CPU = 2,
    KA_CL_DEVICE_TYPE_GPU = 4,
    KA_CL_DEVICE_TYPE_ACCELERATOR = 8,
    KA_CL_DEVICE_TYPE = 0x1000,
    KA_CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    KA_CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    KA_CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
    KA_CL_DEVICE_MEM_BASE_ADDR_ALIGN = 0x1019,
    KA_CL_DEVICE_GLOBAL_MEM_CACHE_SIZE = 0x101E,
    KA_CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    KA_CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE = 0x1020,
    KA_CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    KA_CL_DEVICE_NAME = 0x102B,
    KA_CL_DRIVER_VERSION = 0x102D,
    KA_CL_QUEUE_PROFILING_ENABLE = 2,
    KA_CL_MEM_READ_WRITE = 1,
    KA_CL_MEM_USE_HOST_PTR = 8,
    KA_CL_PROGRAM_BINARY_SIZES = 0x1165,
    KA_CL_PROGRAM_NUM_KERNELS = 0x1167,
    KA_CL_PROGRAM_KERNEL_NAMES = 0x1168,
    KA_CL_PROGRAM_BUILD_LOG = 0x1183,
    KA_CL_KERNEL_NUM_ARGS = 0x1191,
    KA_CL_KERNEL_ARG_ADDRESS_QUALIFIER = 0x1196,
    KA_CL_KERNEL_ARG_TYPE_NAME = 0x1198,
    KA_CL_KERNEL_ARG_NAME = 0x119A,
    KA_CL_KERNEL_ARG_ADDRESS_GLOBAL = 0x119B,
    KA_CL_KERNEL_ARG_ADDRESS_LOCAL = 0x119C,
    KA_CL_KERNEL_ARG_ADDRESS_CONSTANT = 0x119D,
    KA_CL_KERNEL_ARG_ADDRESS_PRIVATE = 0x119E,
    KA_CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
    KA_CL_KERNEL_COMPILE_WORK_GROUP_SIZE = 0x11B1,
    KA_CL_KERNEL_LOCAL_MEM_SIZE = 0x11B2,
    KA_CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    KA_CL_BUFFER_CREATE_TYPE_REGION = 0x1220,
    KA_CL_PROFILING_COMMAND_START = 0x1282,
    KA_CL_PROFILING_COMMAND_END = 0x1283
};

typedef struct ka_cl {
#define KA_CL_FIELD(type, name, parameters) type(*name) parameters; /* NOLINT(bugprone-macro-*) */
    KA_CL_FUNCTIONS(KA_CL_FIELD)
#undef KA_CL_FIELD
} ka_cl;

/** False, with the reason in `why`, if no OpenCL library is installed. */
bool ka_cl_bind(ka_cl *cl, char *why, size_t why_size);
/** As in "CL_OUT_OF_RESOURCES". May return `buffer`. */
const char *ka_cl_error_name(int32_t status, char buffer[32]);
/** Any of a device's unsigned numbers, whatever its width; 0 if it will not say. */
int64_t ka_cl_device_number(const ka_cl *cl, cl_device_id device, uint32_t what);

#endif
