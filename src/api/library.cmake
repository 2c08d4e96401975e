# libmuster: all of api/, and whatever that uses of the other layers, with only muster_* exported.
muster_layer(api spec ${CMAKE_DL_LIBS})
target_sources(api PRIVATE host/function/runtime.c)
target_include_directories(api PUBLIC ${PROJECT_SOURCE_DIR}/include)

get_directory_property(layers MUSTER_LAYERS)
list(REMOVE_ITEM layers api sim cli launch daemon view node core)
set(packages "")
set(needed pthread m dl rt)
foreach(layer ${layers})
  get_target_property(uses ${layer} LINK_LIBRARIES)
  list(FILTER uses INCLUDE REGEX "^PkgConfig::")
  list(TRANSFORM uses REPLACE "^PkgConfig::" "")
  list(APPEND packages ${uses})
endforeach()
list(REMOVE_DUPLICATES packages)
foreach(package ${packages})
  list(PREPEND needed ${${package}_LINK_LIBRARIES})
  list(APPEND private_flags ${${package}_LDFLAGS})
endforeach()

# One object, so that the static library can hide its inner names as the shared one does.
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE layer_files)
add_custom_command(
  OUTPUT muster.o
  COMMAND ${CMAKE_LINKER} -r -o muster.o --whole-archive $<TARGET_FILE:api> --no-whole-archive
          --start-group ${layer_files} --end-group
  COMMAND ${CMAKE_OBJCOPY} --wildcard "--keep-global-symbol=muster_*" muster.o
  DEPENDS api ${layers}
  VERBATIM)
add_custom_target(libmuster-object DEPENDS muster.o)

add_library(libmuster STATIC muster.o)
add_library(libmuster-shared SHARED muster.o)
foreach(target libmuster libmuster-shared)
  add_dependencies(${target} libmuster-object)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME muster LINKER_LANGUAGE C
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
  target_include_directories(${target} INTERFACE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PRIVATE ${needed})
  target_link_options(${target} PUBLIC LINKER:--as-needed)
endforeach()
# The run paths let each find libmuster-mpi.so. The older kind also holds through ASan's dlopen.
target_link_options(libmuster INTERFACE LINKER:--disable-new-dtags,-rpath,${CMAKE_BINARY_DIR}/lib)
target_link_options(libmuster-shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(libmuster-shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

file(RELATIVE_PATH pc_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
if(libuv_ARCHIVE MATCHES "_a\\.a$")
  list(TRANSFORM private_flags REPLACE "^-luv$" -luv_a)
endif()
# With Requires.private, users of the shared library would need those packages' headers too.
list(JOIN private_flags " " private_flags)
configure_file(api/muster.pc.in muster.pc @ONLY)
configure_file(api/muster-config.cmake.in muster-config.cmake @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(muster-config-version.cmake COMPATIBILITY SameMajorVersion)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS libmuster libmuster-shared)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/muster TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/muster.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/muster-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/muster-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/muster)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Unspecified)
