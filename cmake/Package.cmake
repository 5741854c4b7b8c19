# Installs the headers, the manual and the CMake package, and sets up CPack.
include(CMakePackageConfigHelpers)

# The headers in upper case are the compiler's own C++.
install(DIRECTORY "${SENNIT_ROOT}/include/sennit" TYPE INCLUDE FILES_MATCHING PATTERN "[a-z]*.h"
        PATTERN Dialect EXCLUDE)
set(manual "${CMAKE_INSTALL_DATAROOTDIR}/doc/sennit")
install(DIRECTORY "${SENNIT_ROOT}/docs" "${SENNIT_ROOT}/examples" DESTINATION "${manual}"
        PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES "${SENNIT_ROOT}/LICENSE" DESTINATION "${manual}")

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/Sennit")
install(EXPORT Sennit NAMESPACE Sennit:: FILE SennitTargets.cmake DESTINATION "${package}")
file(WRITE "${PROJECT_BINARY_DIR}/package/SennitConfig.cmake"
     [[include("${CMAKE_CURRENT_LIST_DIR}/SennitTargets.cmake")]])
write_basic_package_version_file("${PROJECT_BINARY_DIR}/package/SennitConfigVersion.cmake"
                                 COMPATIBILITY SameMinorVersion)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION "${package}")

# A project that embeds Sennit makes its own packages.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
if(SENNIT_BUILD_COMPILER)
  set(CPACK_PACKAGE_NAME sennit)
  set(CPACK_DEBIAN_PACKAGE_CONFLICTS sennit-runtime)
  # `sennit compile` links a library with these.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc, libc6-dev, libjansson-dev, libomp-22-dev")
else()
  set(CPACK_PACKAGE_NAME sennit-runtime)
endif()
set(CPACK_PACKAGE_FILE_NAME
    "${CPACK_PACKAGE_NAME}-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Microscaled and mixture-of-experts matmuls for CPUs")
set(CPACK_PACKAGE_CONTACT "The Sennit maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Kernels for SME2, x86 and NEON, with their C API.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
