penstock_test(base SOURCES base_test.cc LINK penstock_base)
