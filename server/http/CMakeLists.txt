penstock_library(http
  SOURCES client.cc url.cc
  PUBLIC penstock_base
  PRIVATE Boost::headers Threads::Threads)
