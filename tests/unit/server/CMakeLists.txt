penstock_test(server SOURCES recovery_test.cc server_test.cc split_test.cc LINK penstock_server)
