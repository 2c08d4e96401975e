# muster-static: the same objects as one file that runs on a bare host. `run -S` and `up` send it.
set(archives "")
set(missing "")
# An archive counts only if it lies beside the shared library whose headers were compiled against.
set(libraries ${raft_LINK_LIBRARIES} ${required_libraries})
list(FILTER libraries EXCLUDE REGEX "(^|/lib)(pthread|dl|rt|m)(\\.|$)")
foreach(library ${libraries})
  get_filename_component(directory ${library} DIRECTORY)
  get_filename_component(name ${library} NAME_WE)
  # Until 1.45, libuv's archive could be libuv_a.a.
  find_library(${name}_ARCHIVE NAMES ${name}.a ${name}_a.a PATHS ${directory} NO_DEFAULT_PATH
               NO_CMAKE_FIND_ROOT_PATH)
  if(${name}_ARCHIVE)
    list(APPEND archives ${${name}_ARCHIVE})
  else()
    list(APPEND missing ${name}.a)
  endif()
endforeach()
# A later OpenSSL's archive needs those of zlib and zstd.
set(system_libraries ${openssl_STATIC_LIBRARIES} c)
list(REMOVE_ITEM system_libraries ${openssl_LIBRARIES})
list(TRANSFORM system_libraries REPLACE "^:lib(.*)\\.a$" "\\1")
foreach(name ${system_libraries})
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${name}.a OUTPUT_VARIABLE path)
  if(NOT IS_ABSOLUTE ${path})
    list(APPEND missing lib${name}.a)
  endif()
endforeach()
list(REMOVE_ITEM system_libraries c)

if(MUSTER_SANITIZE)
  message(NOTICE "Skipping muster-static: the sanitizers cannot be linked statically.")
elseif(missing)
  list(JOIN missing ", " missing)
  message(NOTICE "Skipping muster-static, for lack of ${missing}. "
                 "SSH hosts will need this machine's shared libraries.")
else()
  # By file, since the layers' targets would bring their shared libraries along.
  get_directory_property(layers MUSTER_LAYERS)
  list(REMOVE_ITEM layers sim)
  list(REVERSE layers)
  list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE layer_files)
  add_executable(muster-static static.c $<TARGET_OBJECTS:main>)
  add_dependencies(muster-static ${layers})
  set_target_properties(muster-static PROPERTIES LINK_DEPENDS "${layer_files}")
  target_include_directories(muster-static SYSTEM PRIVATE ${openssl_INCLUDE_DIRS})
  target_link_libraries(muster-static PRIVATE ${layer_files} ${archives} ${system_libraries} m)
  # The linker warns of name lookups, which static.c makes safe.
  target_link_options(muster-static PRIVATE -static -s LINKER:--gc-sections,--wrap=__clone3)
  install(TARGETS muster-static)
endif()
# Those for other architectures, from `make static ARCH=...`.
install(DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ TYPE BIN USE_SOURCE_PERMISSIONS
        FILES_MATCHING PATTERN "muster-static-*")
