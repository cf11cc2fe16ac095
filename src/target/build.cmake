# nvcc compiles these with each CUDA kernel, so the library carries their text.
kassay_embed(ka_cuda_glue_files ${PROJECT_SOURCE_DIR}/src/target/device cuda_glue.cu runtime.h)
