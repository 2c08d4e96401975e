add_executable(spawn_loop spawn_loop.c)
set_target_properties(spawn_loop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
target_link_libraries(spawn_loop PRIVATE Threads::Threads)

add_executable(subtask_loop subtask_loop.c)
set_target_properties(subtask_loop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
target_link_libraries(subtask_loop PRIVATE libmuster)
