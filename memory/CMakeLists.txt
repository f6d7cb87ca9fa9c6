penstock_library(memory
  SOURCES bandwidth.cc controller.cc dram_pool.cc governor.cc hbm_pool.cc node_map.cc page_heap.cc
          page_source.cc pool.cc slab_allocator.cc topology.cc traffic_counters.cc
  PUBLIC Threads::Threads
  PRIVATE PkgConfig::numa fmt::fmt)

if(memkind_FOUND)
  target_compile_definitions(penstock_memory PRIVATE PENSTOCK_HAVE_MEMKIND)
  target_link_libraries(penstock_memory PRIVATE PkgConfig::memkind)
endif()
