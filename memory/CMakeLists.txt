penstock_library(memory
  SOURCES bandwidth.cc page_source.cc pool.cc slab_allocator.cc topology.cc
  PUBLIC Threads::Threads
  PRIVATE PkgConfig::numa)

if(memkind_FOUND)
  target_compile_definitions(penstock_memory PRIVATE PENSTOCK_HAVE_MEMKIND)
  target_link_libraries(penstock_memory PRIVATE PkgConfig::memkind)
endif()
