# The layers also go into a shared library, which exports none of their names.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition)

# libraft is missing or too old on many systems, and only a pool's second coordinator needs it.
if(raft_FOUND)
  set(left_out "_without_raft\\.c$")
else()
  message(NOTICE "Skipping several coordinators: libraft 0.15 or later is missing")
  set(left_out "/(replica/(raft_[^/]*|replica|replica_[^/]*)|replica_home|replication|coordinators_command)\\.c$")
endif()

# One library a folder. Each names only the layers below it.
function(muster_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$|/host/(kernel|function)/[^/]*$|${left_out}")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY MUSTER_LAYERS ${name})
endfunction()

# For a source that uses base/embed.h. The files are named from the top of the tree.
function(muster_embed source)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE files)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${files}"
    COMPILE_DEFINITIONS EMBED_ROOT="${PROJECT_SOURCE_DIR}")
endfunction()

muster_layer(base m)
# Every layer may use the thin wrappers of Linux's calls, so they are in the lowest library.
file(GLOB kernel CONFIGURE_DEPENDS host/kernel/*.c)
target_sources(base PRIVATE ${kernel})
target_include_directories(base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

# Later versions of protobuf-c have only a plugin for protoc.
find_program(PROTOC_C NAMES protoc-c protoc REQUIRED NAMES_PER_DIR)
set(generated ${CMAKE_BINARY_DIR}/generated)
file(GLOB schemas CONFIGURE_DEPENDS wire/*.proto)
foreach(schema ${schemas})
  get_filename_component(stem ${schema} NAME_WE)
  list(APPEND schema_code ${generated}/wire/${stem}.pb-c.c ${generated}/wire/${stem}.pb-c.h)
endforeach()
add_custom_command(
  OUTPUT ${schema_code}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND ${PROTOC_C} -I ${CMAKE_CURRENT_SOURCE_DIR} --c_out=${generated} ${schemas}
  DEPENDS ${schemas})
set_source_files_properties(${schema_code} PROPERTIES COMPILE_OPTIONS -w)
muster_layer(wire base PkgConfig::libprotobuf-c PkgConfig::openssl)
target_sources(wire PRIVATE ${schema_code})
target_include_directories(wire SYSTEM PUBLIC ${generated})

muster_layer(input wire PkgConfig::libpcre2-8 PkgConfig::yaml-0.1)
muster_embed(input/perl/perl_helper.c src/input/perl/perl_helper.pl)
muster_layer(protocol wire)
muster_layer(core protocol)
muster_layer(host wire Threads::Threads)
muster_layer(ledger wire PkgConfig::sqlite3)
muster_layer(replica ledger)
if(raft_FOUND)
  target_link_libraries(replica PUBLIC PkgConfig::raft)
endif()
muster_layer(link wire PkgConfig::libuv PkgConfig::openssl)
muster_layer(store protocol PkgConfig::openssl PkgConfig::libuv Threads::Threads)
muster_layer(ssh store host)
muster_layer(loop host PkgConfig::libuv)
muster_layer(job store host input)
muster_layer(lock protocol link store host)
muster_layer(node core job lock loop replica)
muster_embed(node/worker/embedded_runtime.c include/muster/function.h src/host/function/runtime.c)
muster_layer(client job lock loop ledger PkgConfig::jansson PkgConfig::libxxhash)
muster_layer(spec client ssh)
muster_layer(view spec)
muster_embed(view/html.c src/view/style.css)
muster_layer(workflow spec)
muster_layer(daemon spec node)
muster_layer(launch daemon)
muster_layer(cli launch view workflow)
muster_layer(sim core replica PkgConfig::jansson PkgConfig::openssl)
# `sim balance` walks the very trees of the example.
target_sources(sim PRIVATE ${PROJECT_SOURCE_DIR}/examples/uts/tree.c)
target_include_directories(sim PUBLIC ${PROJECT_SOURCE_DIR}/examples)

if(raft_FOUND)
  # Only compiled, so that they keep up with the code and the linter can read them.
  file(GLOB_RECURSE unused CONFIGURE_DEPENDS *_without_raft.c)
  add_library(without_raft OBJECT ${unused})
  target_link_libraries(without_raft PRIVATE wire)
endif()

add_library(main OBJECT cli/main.c)
target_link_libraries(main PUBLIC cli)
add_executable(muster)
target_link_libraries(muster PRIVATE main)
install(TARGETS muster)
include(static.cmake)
include(api/library.cmake)
install(FILES ../docs/muster.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

add_executable(muster-plugin cli/drive/plugin/main.c)
target_include_directories(muster-plugin PRIVATE ../include)
target_link_libraries(muster-plugin PRIVATE base ${CMAKE_DL_LIBS})
install(TARGETS muster-plugin)

add_executable(muster-sim sim/main.c)
target_link_libraries(muster-sim PRIVATE sim)
install(TARGETS muster-sim)
add_subdirectory(graph)
add_subdirectory(web)

add_subdirectory(mpi)
