import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;

/** Defines generated classes itself, so that they can be unloaded. Their files are in the working folder. */
final class ProgramLoader extends ClassLoader {
  private final String prefix;

  /** Leaves to its parent the classes whose names do not start with the prefix. */
  ProgramLoader(ClassLoader parent, String prefix) {
    super(parent);
    this.prefix = prefix;
  }

  static boolean isGenerated(String className) {
    return className.charAt(0) == 'P' && Character.isDigit(className.charAt(1));
  }

  static byte[] read(String className) throws ClassNotFoundException {
    try (InputStream file = new FileInputStream(className + ".class")) {
      return OldClasses.withReassignedFinals(file.readAllBytes());
    } catch (IOException e) {
      throw new ClassNotFoundException(className, e);
    }
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    if (!name.startsWith(prefix)) {
      return super.loadClass(name, resolve);
    }
    Class<?> loaded = findLoadedClass(name);
    if (loaded != null) {
      return loaded;
    }
    byte[] bytes = read(name);
    return defineClass(name, bytes, 0, bytes.length);
  }
}
