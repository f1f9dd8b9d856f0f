add_executable(ferry_replay tuning/replay.cpp)
target_link_libraries(ferry_replay PRIVATE ferry_tune ferry_warnings)
