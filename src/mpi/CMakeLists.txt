# All that links MPI: the helper of `muster run`, and the module that libmuster loads.
if(DEFINED ENV{MPICC})
  set(MPI_C_COMPILER $ENV{MPICC} CACHE FILEPATH "The mpicc whose MPI the launcher belongs to")
endif()
find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(NOTICE "Skipping muster-mpi, for lack of a working mpicc. Muster will not run under mpirun.")
  return()
endif()

add_executable(muster-mpi main.c transport.c)
add_library(muster-mpi-module MODULE transport.c)
foreach(target muster-mpi muster-mpi-module)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE MPI::MPI_C)
  # A site's MPI is seldom on the loader's path.
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endforeach()
set_target_properties(muster-mpi-module PROPERTIES
  OUTPUT_NAME muster-mpi LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
# It must load into programs with any sanitizer or none, and stay for the handler that finalizes.
target_compile_options(muster-mpi-module PRIVATE -fno-sanitize=all)
target_link_options(muster-mpi-module PRIVATE -fno-sanitize=all -Wl,-z,nodelete)
install(TARGETS muster-mpi)
install(TARGETS muster-mpi-module LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
