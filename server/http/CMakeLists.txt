penstock_library(http
  SOURCES client.cc server.cc tls.cc url.cc
  PUBLIC penstock_base
  PRIVATE Boost::headers fmt::fmt PkgConfig::crypto PkgConfig::ssl Threads::Threads)
