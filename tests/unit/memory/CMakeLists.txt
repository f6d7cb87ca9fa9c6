penstock_test(memory SOURCES memory_test.cc LINK penstock_memory)
