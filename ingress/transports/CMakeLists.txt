penstock_library(transports
  SOURCES pieces.cc pull_intake.cc row_cutter.cc sessions.cc table_description.cc upload.cc zmq_endpoints.cc
  PUBLIC penstock_engine penstock_formats penstock_protocol
  PRIVATE cppzmq fmt::fmt PkgConfig::xxhash Threads::Threads)
