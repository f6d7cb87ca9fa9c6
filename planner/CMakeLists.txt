penstock_library(planner
  SOURCES
    binder/aggregates.cc binder/expression_binder.cc binder/functions.cc binder/named_functions.cc
    binder/operators.cc binder/over_binder.cc binder/query_binder.cc binder/select_binder.cc binder/table_binder.cc binder/types.cc binder/window_call.cc
    logical/expression.cc logical/relation.cc
    lowering/lowering.cc lowering/pipeline_builder.cc
    planner.cc
    rewrite/prune_columns.cc rewrite/push_filters.cc rewrite/resolve_join.cc
  PUBLIC penstock_dsl penstock_engine)
