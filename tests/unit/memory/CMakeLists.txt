penstock_test(memory SOURCES controller_test.cc machine_test.cc pool_test.cc LINK penstock_memory)
