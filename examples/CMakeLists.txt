# NAME.c, or a folder NAME with a main.c, becomes bin/muster-example-NAME, linked with libmuster.
# A folder with its own CMakeLists.txt builds itself, and may call muster_example() too.
function(muster_example name)
  add_executable(muster-example-${name} ${ARGN})
  target_include_directories(muster-example-${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(muster-example-${name} PRIVATE $<TARGET_NAME_IF_EXISTS:libmuster> m)
endfunction()

# NAME.so for `muster drive`, with copies of the code that it sends beside it.
function(muster_example_plugin name source)
  add_library(${name}-plugin MODULE ${source})
  target_include_directories(${name}-plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(${name}-plugin PROPERTIES PREFIX "" OUTPUT_NAME ${name})
  # A second copy of the sanitizers' runtime would clash with that of muster-plugin.
  target_compile_options(${name}-plugin PRIVATE -fno-sanitize=all)
  target_link_options(${name}-plugin PRIVATE -fno-sanitize=all)
  foreach(code ${ARGN})
    configure_file(${code} ${code} COPYONLY)
  endforeach()
endfunction()

file(GLOB entries CONFIGURE_DEPENDS *)
foreach(entry ${entries})
  get_filename_component(name ${entry} NAME_WE)
  if(EXISTS ${entry}/CMakeLists.txt)
    add_subdirectory(${entry})
  elseif(EXISTS ${entry}/main.c)
    file(GLOB sources CONFIGURE_DEPENDS ${entry}/*.c)
    muster_example(${name} ${sources})
  elseif(entry MATCHES "\\.c$")
    muster_example(${name} ${entry})
  endif()
endforeach()
