penstock_library(transports
  SOURCES
    endpoints.cc http_carrier.cc local_carrier.cc pieces.cc pull_intake.cc row_cutter.cc sessions.cc
    table_description.cc upload.cc zmq_access.cc zmq_gate.cc zmq_sockets.cc
    rdma/connection.cc rdma/endpoint.cc rdma/listener.cc rdma/slot_pool.cc
  PUBLIC penstock_engine penstock_formats penstock_producer penstock_protocol penstock_storage
  PRIVATE penstock_verbs cppzmq fmt::fmt PkgConfig::xxhash Threads::Threads)
