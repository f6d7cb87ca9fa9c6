penstock_library(protocol
  SOURCES curve_keys.cc rdma_frames.cc wire.cc
  PUBLIC penstock_base PkgConfig::crypto
  PRIVATE cppzmq)
