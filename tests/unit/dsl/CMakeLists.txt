penstock_test(dsl SOURCES errors_test.cc parser_test.cc LINK penstock_dsl)
