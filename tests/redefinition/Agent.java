import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.nio.charset.StandardCharsets;

/** Redefines a class such as {@code Hot1} with the file of its twin {@code Hot2}, renamed. */
public class Agent {
  static Instrumentation instrumentation;

  public static void premain(String options, Instrumentation given) {
    instrumentation = given;
  }

  public static void agentmain(String options, Instrumentation given) {
    instrumentation = given;
  }

  static byte[] fileOf(String name) {
    try (InputStream file = ClassLoader.getSystemResourceAsStream(name.replace('.', '/') + ".class")) {
      return file.readAllBytes();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Both texts have the same length. */
  static byte[] replace(byte[] file, String from, String to) {
    return new String(file, StandardCharsets.ISO_8859_1).replace(from, to).getBytes(StandardCharsets.ISO_8859_1);
  }

  static ClassDefinition version(Class<?> first, char version) {
    String name = first.getName(), twin = name.substring(0, name.length() - 1) + version;
    return new ClassDefinition(first, replace(fileOf(twin), twin, name));
  }

  static void redefine(Class<?> first, char version) {
    redefine(version(first, version));
  }

  static void redefine(ClassDefinition... definitions) {
    try {
      instrumentation.redefineClasses(definitions);
    } catch (ClassNotFoundException | UnmodifiableClassException e) {
      throw new IllegalStateException(e);
    }
  }
}
