# The library's manual page is made of its headers, so that the two cannot differ.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/muster/*.h)
set(first ${PROJECT_SOURCE_DIR}/include/muster/muster.h)
list(REMOVE_ITEM headers ${first})
configure_file(libmuster.3.in top.3 @ONLY)
set(converter ${CMAKE_CURRENT_SOURCE_DIR}/headers-to-man.awk)
add_custom_command(
  OUTPUT libmuster.3
  COMMAND awk -f ${converter} ${first} ${headers} > headers.3
  COMMAND ${CMAKE_COMMAND} -E cat top.3 headers.3 > libmuster.3
  DEPENDS ${converter} ${first} ${headers} ${CMAKE_CURRENT_BINARY_DIR}/top.3
  VERBATIM)
add_custom_target(libmuster-manual ALL DEPENDS libmuster.3)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libmuster.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
install(FILES muster.bash RENAME muster
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY ../docs/ TYPE DOC PATTERN "*.1" EXCLUDE)

set(data ${CMAKE_INSTALL_DATADIR}/muster)
install(FILES make/muster.mk make/recipe.sh DESTINATION ${data}/make)
install(FILES snakemake/config.yaml snakemake/config.v8+.yaml DESTINATION ${data}/snakemake)
install(PROGRAMS snakemake/muster-submit snakemake/muster-status snakemake/muster-cancel
        DESTINATION ${data}/snakemake)
