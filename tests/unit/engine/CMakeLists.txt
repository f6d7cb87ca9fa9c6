penstock_test(engine SOURCES keys_test.cc operators_test.cc ordered_test.cc placement_search_test.cc
  placement_test.cc primitives_test.cc runtime_test.cc snapshot_test.cc LINK penstock_engine penstock_planner)
