import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.List;

/** What may change, what reflection then shows, and which bytes the transformers see. */
public class Rules {
  static void attempt(String what, ClassDefinition definition) {
    try {
      Agent.instrumentation.redefineClasses(Agent.version(Bystander1.class, '2'), definition);
      System.out.println(what + ": accepted");
      Agent.redefine(Bystander1.class, '1');
    } catch (Exception | LinkageError e) {
      System.out.println(what + ": " + e + ", and the other class is at " + Bystander1.value());
    }
  }

  static void refusals() {
    String[] changes = {"field added", "field's type", "superclass", "interface", "modifiers", "method's modifiers", "nest"};
    for (int i = 0; i < changes.length; i++) attempt(changes[i], Agent.version(Plain1.class, (char) ('2' + i)));
    attempt("public method added", Agent.version(Plain1.class, '9'));
    attempt("public method deleted", Agent.version(Plain1.class, '0'));
    attempt("record", Agent.version(Point1.class, '2'));
    attempt("permitted", Agent.version(Sealed1.class, '2'));
    byte[] file = Agent.fileOf("Plain1"), future = file.clone();
    future[7] = 120;
    attempt("version", new ClassDefinition(Plain1.class, future));
    attempt("cut", new ClassDefinition(Plain1.class, Arrays.copyOf(file, 40)));
    attempt("name", new ClassDefinition(Plain1.class, Agent.fileOf("Plain2")));
    // `bipush 77; ireturn` becomes `bipush 77; areturn`.
    attempt("unverifiable", new ClassDefinition(Plain1.class, Agent.replace(file, "\u0010M\u00ac", "\u0010M\u00b0")));
    Runnable lambda = () -> {};
    for (Class<?> fixed : List.of(int.class, int[].class, lambda.getClass())) {
      attempt("modifiable " + Agent.instrumentation.isModifiableClass(fixed), new ClassDefinition(fixed, file));
    }
    System.out.println("unchanged: " + new Plain1().value());
  }

  /** Only a flag allows this. Whether the addition or the deletion is named otherwise is up to chance on HotSpot. */
  static boolean tryToHelp(char version) {
    try {
      Agent.redefine(Helped1.class, version);
      return true;
    } catch (UnsupportedOperationException e) {
      return false;
    }
  }

  static void privateMethods() throws ReflectiveOperationException {
    for (char version : "212".toCharArray()) {
      System.out.println("private methods of " + version + ": " + tryToHelp(version));
      System.gc();
      Object[] names = Arrays.stream(Helped1.class.getDeclaredMethods()).map(Method::getName).sorted().toArray();
      System.out.println(Helped1.value() + " from " + Arrays.toString(names));
    }
    try {
      System.out.println("an old frame calls " + Helped1.after(() -> tryToHelp('1')));
    } catch (NoSuchMethodError e) {
      System.out.println("an old frame finds its callee gone");
    }
  }

  static void describe(Method method, Field field) {
    System.out.println(List.of(method.getAnnotations()) + " " + Arrays.deepToString(method.getParameterAnnotations()));
    System.out.println(method.toGenericString() + " " + List.of(field.getAnnotations()));
  }

  static void reflection() throws ReflectiveOperationException {
    for (char version : "21".toCharArray()) {
      Method earlier = Noted1.class.getMethod("run", List.class);
      Field field = Noted1.class.getField("field");
      System.out.println(List.of(Noted1.class.getAnnotations()) + " " + List.of(NotedHeir.class.getMethod("run", List.class).getExceptionTypes()));
      System.out.println(earlier.getAnnotatedReturnType());
      Agent.redefine(Noted1.class, version);
      System.gc();
      // These parse their annotations only now.
      describe(earlier, field);
      System.out.println("invoked: " + earlier.invoke(new Noted1(), List.of()));
    }
  }

  record Stamp(String from, String to) implements ClassFileTransformer {
    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
      if (!"Stamped1".equals(name)) return null;
      System.out.println(this + " sees " + old);
      return Agent.replace(file, from, to);
    }
  }

  static void retransformation() throws Exception {
    Stamp capable = new Stamp("<b>", "<B>"), later = new Stamp("<c>", "<C>");
    Agent.instrumentation.addTransformer(capable, true);
    Agent.instrumentation.addTransformer(new Stamp("<a>", "<A>"), false);
    System.out.println("loaded: " + Stamped1.text());
    Agent.instrumentation.removeTransformer(capable);
    Agent.instrumentation.addTransformer(later, true);
    Agent.instrumentation.retransformClasses(Stamped1.class);
    System.out.println("retransformed: " + Stamped1.text());
    Agent.instrumentation.removeTransformer(later);
    Agent.instrumentation.retransformClasses(Stamped1.class, Stamped1.class);
    System.out.println("restored: " + Stamped1.text());
    Agent.instrumentation.addTransformer(capable, true);
    Agent.redefine(Stamped1.class, '2');
    System.out.println("redefined: " + Stamped1.text());
  }

  public static void main(String[] args) throws Exception {
    refusals();
    privateMethods();
    reflection();
    retransformation();
    Class<?>[] all = Arrays.stream(Agent.instrumentation.getAllLoadedClasses())
        .filter(Agent.instrumentation::isModifiableClass)
        .filter(loaded -> loaded.getClassLoader() == null && loaded.getName().startsWith("java."))
        .toArray(Class<?>[]::new);
    Agent.instrumentation.retransformClasses(all);
    System.gc();
    System.out.println("with the JDK's classes retransformed: " + String.format("%s %.1f", List.of(all).contains(Object.class), Math.tan(1)));
  }
}

class Bystander1 { static int value() { return 1; } }
class Bystander2 { static int value() { return 2; } }

class Plain1 { int field; public int value() { return 77; } }
class Plain2 { int field, another; public int value() { return 2; } }
class Plain3 { long field; public int value() { return 2; } }
class Plain4 extends Bystander1 { int field; }
class Plain5 implements Cloneable { int field; public int value() { return 2; } }
final class Plain6 { int field; public int value() { return 2; } }
class Plain7 { int field; public synchronized int value() { return 2; } }
class Plain8 { int field; public int value() { return 2; } class Inner {} }
class Plain9 { int field; public int value() { return 2; } public void more() {} }
class Plain0 { int field; }

record Point1(List<String> values) {}
record Point2(List<Integer> values) {}

sealed interface Sealed1 permits Leaf {}
sealed interface Sealed2 permits Leaf, Twig {}
final class Leaf implements Sealed1, Sealed2 {}
final class Twig implements Sealed2 {}

class Helped1 {
  static int value() { return first(); }
  static int after(Runnable change) { change.run(); return first(); }
  private static int first() { return 1; }
}

class Helped2 {
  static int value() { return second(); }
  static int after(Runnable change) { change.run(); return second(); }
  private static int second() { return 2; }
}

@Retention(RetentionPolicy.RUNTIME)
@interface Note { String[] value(); }

@Retention(RetentionPolicy.RUNTIME)
@interface Weight { double value(); }

@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.TYPE_USE)
@interface Use { ElementType value(); }

@Note("first class")
class Noted1 {
  @Note("first field") public int field;
  @Note("first method") public @Use(ElementType.FIELD) String run(@Weight(1) List<String> list) { return "first"; }
}

@Weight(2)
class Noted2 {
  @Weight(2.5) public int field;
  @Note({"second", "method"}) public @Use(ElementType.METHOD) String run(@Note("list") List<Integer> list) throws Exception { return "second"; }
}

class NotedHeir extends Noted1 {}

class Stamped1 { static String text() { return "first <a><b><c>"; } }
class Stamped2 { static String text() { return "second <a><b><c>"; } }
