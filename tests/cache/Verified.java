/** Has a class that is valid only while Pet extends Animal. */
public final class Verified {
  static class Animal {}

  static class Stone1 {}

  static final class Pet extends Animal {}

  static final class Shop {
    static Animal sell() {
      return new Pet();
    }
  }

  public static void main(String[] args) {
    try {
      System.out.println(Class.forName("Verified$Shop"));
    } catch (ClassNotFoundException | VerifyError e) {
      System.out.println(e.getClass());
    }
  }
}
