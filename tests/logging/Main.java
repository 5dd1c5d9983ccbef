import java.net.URL;
import java.net.URLClassLoader;

/** Loads a second copy of itself, and lets it be unloaded. */
public class Main {
  static void loadCopy() throws Exception {
    URL[] path = {Main.class.getProtectionDomain().getCodeSource().getLocation()};
    new URLClassLoader(path, null).loadClass("Main");
  }

  public static void main(String[] args) throws Exception {
    loadCopy();
    System.gc();
  }
}
