penstock_test(engine SOURCES primitives_test.cc runtime_test.cc LINK penstock_engine penstock_planner)
