target_sources(pinscope_analyzer PRIVATE checks.cpp difference.cpp json.cpp summary.cpp)
