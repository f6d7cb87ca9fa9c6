penstock_library(send
  SOURCES http_link.cc input.cc replies.cc send.cc skipper.cc
  PRIVATE penstock_http penstock_producer penstock_server penstock_transports fmt::fmt PkgConfig::xxhash
          simdjson::simdjson)
