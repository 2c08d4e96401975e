muster_example(uts main.c tree.c)
target_link_libraries(muster-example-uts PRIVATE PkgConfig::openssl Threads::Threads)
