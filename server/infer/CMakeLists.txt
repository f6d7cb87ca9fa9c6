penstock_library(infer
  SOURCES
    column_types.cc csv_layout.cc csv_survey.cc event_time.cc infer.cc json_survey.cc sample_file.cc script.cc
    trial.cc value_profile.cc
  PRIVATE penstock_server)
# One batch, so that the engine's headers are compiled once.
set_target_properties(penstock_infer PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
