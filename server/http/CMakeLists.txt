penstock_library(http
  SOURCES client.cc server.cc url.cc
  PUBLIC penstock_base
  PRIVATE Boost::headers fmt::fmt Threads::Threads)
