option(BUILD_TESTING "Build the tests" ON)
if(NOT BUILD_TESTING)
  return()
endif()

# Stands in for tests that cannot run, in the words that Bats uses and scripts/test looks for.
function(muster_skip name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "ok 1 ${name} # skip ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "# skip")
endfunction()

# unit/LAYER_NAME.c tests one module, and links that layer alone.
pkg_check_modules(cmocka IMPORTED_TARGET cmocka)
if(cmocka_FOUND)
  file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
  add_custom_target(unit-tests)
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "_.*" "" layer ${name})
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${name} PRIVATE ${layer} PkgConfig::cmocka)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 120 LABELS unit)
    add_dependencies(unit-tests ${name})
  endforeach()
else()
  muster_skip(unit "cmocka is missing")
endif()

add_test(NAME chaos COMMAND muster-sim chaos --seeds 1..$<IF:$<BOOL:${MUSTER_SANITIZE}>,100,300>)
set_tests_properties(chaos PROPERTIES TIMEOUT 300)
add_test(NAME searches COMMAND muster-sim search --seeds 1..$<IF:$<BOOL:${MUSTER_SANITIZE}>,100,300>)
set_tests_properties(searches PROPERTIES TIMEOUT 300)
if(raft_FOUND)
  add_test(NAME coordinators
    COMMAND muster-sim coordinators --seeds 1..$<IF:$<BOOL:${MUSTER_SANITIZE}>,20,50>)
  # Two of five are lost just as a third is revoked.
  add_test(NAME coordinators_revoked COMMAND muster-sim coordinators --seeds 1022800)
  # The best log is on a coordinator whose term is far behind.
  add_test(NAME coordinators_behind COMMAND muster-sim coordinators --seeds 2062935)
  # The pool is recovered on a revoked coordinator, and its only member comes back.
  add_test(NAME coordinators_rival COMMAND muster-sim coordinators --seeds 5024762)
  set_tests_properties(coordinators PROPERTIES TIMEOUT 300)
else()
  muster_skip(coordinators "libraft is missing")
endif()
add_test(NAME directory COMMAND muster-sim directory --seeds 1..$<IF:$<BOOL:${MUSTER_SANITIZE}>,10,50>)
set_tests_properties(directory PROPERTIES TIMEOUT 300)
# Sanitizers would only slow the search for bugs that are planted on purpose.
if(raft_FOUND AND NOT MUSTER_SANITIZE)
  add_test(NAME chaos_mutants COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-mutants
    ${PROJECT_SOURCE_DIR}/src ${CMAKE_BINARY_DIR} ${CMAKE_C_COMPILER})
  set_tests_properties(chaos_mutants PROPERTIES TIMEOUT 300)
endif()

muster_example_plugin(probe e2e/probe_plugin.c)
# e2e/shared_disk.bats compiles its own copy, without sanitizers. This one is for warnings and lint.
add_library(shared_disk OBJECT e2e/shared_disk.c)

function(muster_library_user name)
  add_executable(${name} e2e/${name}.c)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE libmuster ${ARGN})
endfunction()
add_executable(old_kernel e2e/old_kernel.c)
set_target_properties(old_kernel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
foreach(name by_hash keyed_add session_calls)
  add_executable(${name} e2e/${name}.c)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE client)
endforeach()
muster_library_user(functions)
muster_library_user(graph_api)
muster_library_user(job_api)
muster_library_user(locker)
muster_library_user(offerer)
muster_library_user(searcher)
muster_library_user(messenger Threads::Threads)
# The same with its own copy of the code that threads share, built for ThreadSanitizer.
if(NOT MUSTER_SANITIZE)
  file(GLOB threaded CONFIGURE_DEPENDS ../src/api/message/*.c ../src/protocol/message/*.c)
  add_executable(messenger_tsan e2e/messenger.c ${threaded} ../src/host/shm_rings.c
    ../src/host/futex.c ../src/base/buffer.c ../src/base/deque.c ../src/base/map.c)
  set_target_properties(messenger_tsan PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(messenger_tsan PRIVATE -fsanitize=thread -O1)
  target_link_options(messenger_tsan PRIVATE -fsanitize=thread)
  target_link_libraries(messenger_tsan PRIVATE api)
  foreach(members 1 2)
    # Wide address randomization can keep ThreadSanitizer from starting.
    add_test(NAME races_${members} COMMAND setarch -R $<TARGET_FILE:messenger_tsan> --check
      --members ${members} regions deadline posts background threads service moving collectives)
    set_tests_properties(races_${members} PROPERTIES TIMEOUT 120
      FAIL_REGULAR_EXPRESSION "ThreadSanitizer|member")
  endforeach()
endif()
find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  muster_library_user(searcher_mpi MPI::MPI_C)
endif()

# e2e/NAME.bats drives the real programs.
find_program(BATS bats)
if(BATS)
  file(GLOB e2e_tests CONFIGURE_DEPENDS e2e/*.bats)
  foreach(source ${e2e_tests})
    get_filename_component(name ${source} NAME_WE)
    add_test(NAME e2e_${name} COMMAND ${BATS} --tap --timing --print-output-on-failure ${source})
    # Longer files start first, so that none is left to run alone.
    file(SIZE ${source} size)
    set_tests_properties(e2e_${name} PROPERTIES TIMEOUT 600 COST ${size} ENVIRONMENT
      "MUSTER_BUILD=${CMAKE_BINARY_DIR};MUSTER_SANITIZE=$<BOOL:${MUSTER_SANITIZE}>")
    # CI sanitizes only the suites that feed the program the most foreign bytes.
    if(NOT name MATCHES "^(hard_input|messages|pool_network|pool_staging)$")
      set_tests_properties(e2e_${name} PROPERTIES LABELS thorough)
    endif()
  endforeach()
else()
  muster_skip(e2e "bats is missing")
endif()

add_subdirectory(fuzz)
add_subdirectory(../bench ${CMAKE_BINARY_DIR}/bench)
