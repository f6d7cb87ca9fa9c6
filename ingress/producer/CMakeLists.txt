penstock_library(producer
  SOURCES producer.cc zmq_link.cc
  PUBLIC penstock_base penstock_protocol
  PRIVATE cppzmq)
