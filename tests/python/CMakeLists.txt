# These tests are in Python, as the programs that they run are.
find_program(CULPRIT_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

# Stand-ins, under the real ones' names, for the two halves of PyTorch's autograd engine and for cuRAND.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-programs)
foreach(name torch_cpu torch_python curand)
  add_library(${name} SHARED programs/${name}.cpp)
  target_compile_options(${name} PRIVATE -O0)
endforeach()
target_link_libraries(torch_python PRIVATE torch_cpu simulated_cuda simulator_header Threads::Threads)
target_link_libraries(curand PRIVATE simulated_cuda simulator_header)

file(GLOB tests CONFIGURE_DEPENDS *_test.py)
foreach(file IN LISTS tests)
  get_filename_component(name ${file} NAME_WE)
  add_test(NAME python.${name} COMMAND ${CULPRIT_TEST_PYTHON} -B ${file} -v)
  set_tests_properties(python.${name} PROPERTIES TIMEOUT 300 FIXTURES_REQUIRED kept_reports
                       ENVIRONMENT "CULPRIT_BUILD_DIR=${PROJECT_BINARY_DIR};CULPRIT_KEEP_REPORTS=${CULPRIT_KEPT_REPORTS}")
endforeach()
