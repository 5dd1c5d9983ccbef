import java.lang.instrument.ClassDefinition;
import java.lang.ref.WeakReference;
import java.lang.reflect.Method;
import java.util.Arrays;

/** Makes more versions than the limit on metadata has room for, while another thread calls them. */
public class Churn {
  static volatile boolean isDone;

  /** Adds an attribute of no meaning, named as the source file is. */
  static ClassDefinition padded(char version) {
    byte[] file = Agent.version(Churned1.class, version).getDefinitionClassFile();
    int padding = 1 << 16, sourceFile = file.length - 8;
    byte[] larger = Arrays.copyOf(file, file.length + 6 + padding);
    larger[sourceFile - 1]++;
    System.arraycopy(file, file.length - 2, larger, file.length, 2);
    larger[file.length + 3] = 1;
    return new ClassDefinition(Churned1.class, larger);
  }

  /** A class whose loader nothing but its own versions refers to. */
  static WeakReference<Class<?>> abandonedClass(ClassDefinition[] versions) throws ReflectiveOperationException {
    byte[] file = Agent.fileOf("Churned1");
    Class<?> copy = new ClassLoader(null) {
      final Class<?> defined = defineClass("Churned1", file, 0, file.length);
    }.defined;
    for (ClassDefinition version : versions) {
      Agent.redefine(new ClassDefinition(copy, version.getDefinitionClassFile()));
      Method text = copy.getDeclaredMethod("text", int.class);
      text.setAccessible(true);
      System.out.println(text.invoke(null, 1));
    }
    return new WeakReference<>(copy);
  }

  public static void main(String[] args) throws Exception {
    Thread caller = new Thread(() -> {
      while (!isDone) {
        String text = Churned1.text(100);
        if (!text.equals("first") && !text.equals("second")) System.out.println("unexpected: " + text);
      }
    });
    caller.start();
    ClassDefinition[] versions = {padded('1'), padded('2')};
    for (int i = 0; i < 600; i++) Agent.redefine(versions[i % 2]);
    isDone = true;
    caller.join();
    System.out.println(Churned1.text(0));
    WeakReference<Class<?>> abandoned = abandonedClass(versions);
    // Reflection caches the methods softly, and a soft reference outlives the first collection after its use.
    for (int i = 0; i < 3; i++) System.gc();
    System.out.println("unloaded: " + abandoned.refersTo(null));
  }
}

class Churned1 {
  static String text(int depth) { return depth == 0 ? new Error("first").getMessage() : text(depth - 1); }
}

class Churned2 {
  static String text(int depth) { return depth > 0 ? text(depth - 1) : "second"; }
}
