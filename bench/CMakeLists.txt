add_executable(bench_calls calls.cpp)
set_target_properties(bench_calls PROPERTIES SKIP_BUILD_RPATH ON)
target_compile_options(bench_calls PRIVATE -O2 -fno-optimize-sibling-calls)
target_link_libraries(bench_calls PRIVATE simulated_cuda)

add_executable(idle_tracer idle_tracer.cpp)
target_link_libraries(idle_tracer PRIVATE culprit_warnings)

add_library(empty MODULE empty_library.cpp)
set_target_properties(empty PROPERTIES LINKER_LANGUAGE C)
target_link_options(empty PRIVATE LINKER:--as-needed)
