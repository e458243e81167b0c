# The packaged ImGui has every backend, and so would not load without SDL, Vulkan and libGL. Our copy
# asks for none of them. The one backend that is used finds the system's OpenGL by itself.
execute_process(COMMAND ${NM} --dynamic --undefined-only --just-symbols ${FILE}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" symbols "${symbols}")
list(FILTER symbols INCLUDE REGEX "^(SDL_|vk[A-Z]|gl[A-Z])")
list(JOIN symbols " abort\n" renames)
file(WRITE ${FILE}.renames "${renames} abort\n")
execute_process(COMMAND ${PATCHELF} --rename-dynamic-symbols ${FILE}.renames ${FILE}
  COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE ${FILE}.renames)
execute_process(COMMAND ${PATCHELF} --remove-needed libSDL2-2.0.so.0 --remove-needed libvulkan.so.1
  --remove-needed libGL.so.1 ${FILE} COMMAND_ERROR_IS_FATAL ANY)
