# The fence. This code runs inside the user's program, so it may include only api/, cpython/ and journal/, and call
# only the C library: no C++ runtime, no allocator, no exceptions. Linking as C with no undefined symbol enforces it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp *.S ../api/*.cpp ../cpython/*.cpp)
add_library(layer_headers INTERFACE)
culprit_expose_headers(layer_headers INTERFACE)

# culprit_layer(TARGET FLAG...): the tests build a second layer, with ThreadSanitizer.
set_property(GLOBAL PROPERTY culprit_layer_sources ${sources})
function(culprit_layer target)
  get_property(layer_sources GLOBAL PROPERTY culprit_layer_sources)
  add_library(${target} MODULE ${layer_sources})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME culprit_layer LINKER_LANGUAGE C CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:journal,INTERFACE_INCLUDE_DIRECTORIES>
                             $<TARGET_PROPERTY:cpython,INTERFACE_INCLUDE_DIRECTORIES> $<TARGET_PROPERTY:api,BINARY_DIR>)
  # Vectorising would pack the arguments into memory on the fast path, for the sake of the general one.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-O2;-fno-tree-vectorize;-fno-exceptions;-fno-rtti;-fno-threadsafe-statics;-fasynchronous-unwind-tables>"
    -ftls-model=initial-exec -U_GLIBCXX_ASSERTIONS ${ARGN})
  target_link_options(${target} PRIVATE -static-libgcc LINKER:-z,defs,-z,now,--as-needed,--exclude-libs,ALL ${ARGN})
  # Every subprocess pays for each page that loading touches. So unused tables go, and small variables share a page.
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
  target_link_options(${target} PRIVATE LINKER:--gc-sections,--sort-section=alignment)
  target_link_libraries(${target} PRIVATE layer_headers culprit_warnings)
endfunction()
# CMake adds libstdc++ to whatever has C++ sources.
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")

culprit_layer(layer)
set_target_properties(layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/culprit)
install(TARGETS layer LIBRARY DESTINATION lib/culprit)
