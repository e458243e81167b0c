target_sources(pinscope_analyzer PRIVATE perfetto.cpp pickle_writer.cpp selection.cpp torch_snapshot.cpp)
