# The corpus is compiled at run time, like any user's kernel, so the library carries its text.
set(corpus_folder ${PROJECT_SOURCE_DIR}/src/score/kernels)
file(GLOB corpus_files CONFIGURE_DEPENDS RELATIVE ${corpus_folder} ${corpus_folder}/*.[ch])
kassay_embed(ka_corpus_files ${corpus_folder} ${corpus_files})
