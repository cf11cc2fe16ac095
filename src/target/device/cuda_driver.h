/** The few calls of NVIDIA's driver that list its devices, declared here so that kassay builds
 * without cuda.h. The tests compare them with that header. */
#ifndef KA_TARGET_DEVICE_CUDA_DRIVER_H
#define KA_TARGET_DEVICE_CUDA_DRIVER_H

#include <stddef.h>

/** Each returns a CUresult, which is 0 for success. */
#define KA_CU_FUNCTIONS(ROW)                                                                       \
    ROW(Init, (unsigned flags))                                                                    \
    ROW(GetErrorString, (unsigned error, const char **text))                                       \
    ROW(DriverGetVersion, (int *version))                                                          \
    ROW(DeviceGetCount, (int *count))                                                              \
    ROW(DeviceGet, (int *device, int ordinal))                                                     \
    ROW(DeviceGetName, (char *name, int size, int device))                                         \
    ROW(DeviceTotalMem_v2, (size_t * bytes, int device))                                           \
    ROW(DeviceGetAttribute, (int *value, unsigned attribute, int device))

enum {
    KA_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
    KA_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    KA_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    KA_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    KA_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97
};

typedef struct ka_cu {
#define KA_CU_FIELD(name, parameters) unsigned(*name) parameters; /* NOLINT(bugprone-macro-*) */
    KA_CU_FUNCTIONS(KA_CU_FIELD)
#undef KA_CU_FIELD
} ka_cu;

#endif
