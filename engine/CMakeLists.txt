add_subdirectory(base)
add_subdirectory(kernels)

penstock_library(engine
  SOURCES
    data/bundle.cc data/fields.cc data/layout.cc data/text.cc data/vector.cc
  PUBLIC penstock_base penstock_kernels penstock_memory)
