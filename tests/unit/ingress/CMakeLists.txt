penstock_test(formats SOURCES formats_test.cc shortcuts_test.cc LINK penstock_formats)
penstock_test(connectors SOURCES connectors_test.cc LINK penstock_connectors Threads::Threads)
