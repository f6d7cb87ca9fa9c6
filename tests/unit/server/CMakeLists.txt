penstock_test(server SOURCES server_test.cc LINK penstock_server)
