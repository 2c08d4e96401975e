# Makes build/python importable. Its files are links, so an edit needs no new build.
set(package ${CMAKE_CURRENT_BINARY_DIR}/muster)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package}/bin ${package}/_bundled)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/muster muster/*.py)
foreach(name ${modules} py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/muster/${name} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../../bin/muster ${package}/bin/muster SYMBOLIC)

# For a Python that has no cloudpickle of its own.
find_file(CLOUDPICKLE cloudpickle PATHS /usr/lib/python3/dist-packages NO_DEFAULT_PATH)
if(CLOUDPICKLE)
  file(CREATE_LINK ${CLOUDPICKLE} ${package}/_bundled/cloudpickle SYMBOLIC)
endif()

# Compiling the package would double its start, wherever Python may not write its own cache.
foreach(python python3 /usr/bin/python3)
  execute_process(COMMAND ${python} -m compileall -qq -l ${package})
endforeach()
