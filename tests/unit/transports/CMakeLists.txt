penstock_test(transports
  SOURCES feed_test.cc intake_test.cc sessions_test.cc wire_test.cc
  LINK penstock_producer penstock_transports cppzmq)
