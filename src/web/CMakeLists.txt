pkg_check_modules(libmicrohttpd IMPORTED_TARGET libmicrohttpd>=0.9.74)
if(NOT libmicrohttpd_FOUND)
  message(NOTICE "Skipping muster-web (muster web): libmicrohttpd 0.9.74 or later is missing")
  return()
endif()
add_executable(muster-web main.c site.c)
muster_embed(site.c src/web/body.html src/web/live.css src/web/types.js src/web/dom.js src/web/format.js
  src/web/feed.js src/web/steer.js src/web/pool.js src/web/jobs.js src/web/failures.js src/web/tasks.js
  src/web/keys.js src/web/live.js)
target_link_libraries(muster-web PRIVATE view PkgConfig::libmicrohttpd)
install(TARGETS muster-web)
