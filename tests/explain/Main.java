/** A hot method that inlines a call, and is deoptimized when its sum first overflows. */
public class Main {
  interface Shape {
    int area();
  }

  record Square(int side) implements Shape {
    public int area() {
      return side * side;
    }
  }

  static int total(Shape[] shapes) {
    int total = 0;
    for (Shape shape : shapes) {
      total += shape.area();
    }
    if (total < 0) {
      throw new ArithmeticException("</div><script>document.title = 'injected'</script>");
    }
    return total;
  }

  public static void main(String[] args) {
    Shape[] shapes = {new Square(2), new Square(3)};
    for (int round = 0; round < 100_000; round++) {
      total(shapes);
    }
    shapes[1] = new Square(50_000);
    try {
      total(shapes);
    } catch (ArithmeticException overflow) {
      System.out.println("overflow");
    }
  }
}
