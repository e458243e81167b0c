target_sources(pinscope_analyzer PRIVATE
  allocators.cpp
  batch_size.cpp
  checkpoint.cpp
  data_parallel.cpp
  fit.cpp
  host_need.cpp
  json.cpp
  loader.cpp
  modules.cpp
  offload.cpp
  predictor.cpp
  scenario.cpp
  simulation.cpp
  unsaved.cpp)
