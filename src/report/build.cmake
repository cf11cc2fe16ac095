kassay_embed(ka_document_files ${PROJECT_SOURCE_DIR}/src/report document.css)
